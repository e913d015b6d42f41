#!/usr/bin/env bash
# The work of action.yml. It runs in a checkout of the pull request's merge commit.
set -euo pipefail

work=$(mktemp -d "$RUNNER_TEMP/review.XXXXXX")
failed=0

# The pull request can change what `render` does, so it is not handed the token.
render() { (cd "$1" && env -u GH_TOKEN bash -eo pipefail -c "$TIDE_RENDER"); }

new=$TIDE_PATH
if [[ $TIDE_RENDER ]]; then
  new=$work/rendered.yaml
  render "$TIDE_PATH" >"$new"
fi

options=(-o github -n "$TIDE_NAMESPACE")
if [[ $TIDE_STRICT == true ]]; then options+=(--strict); fi
tide lint "${options[@]}" -- "$new" || failed=1
if [[ -n $(git ls-files -- "$TIDE_PATH/*.test.yaml" "$TIDE_PATH/*.test.yml") ]]; then
  tide test -o github -n "$TIDE_NAMESPACE" -- "$TIDE_PATH" || failed=1
fi
[[ $PULL_REQUEST ]] || exit "$failed"

# The merge commit's first parent is the base as it is now, which the event's may lag behind.
base=$BASE_SHA
if [[ $(git rev-parse HEAD) == "$GITHUB_SHA" && $GITHUB_REF == refs/pull/*/merge ]]; then
  base=$(git cat-file commit HEAD | awk '$1 == "parent" && !seen++ { print $2 }')
fi
git cat-file -e "$base" 2>/dev/null || git fetch --quiet --no-tags --depth=1 origin "$base"

old=$base:$TIDE_PATH
if [[ $TIDE_RENDER ]]; then
  old=$work/base.yaml
  git worktree add --quiet --detach "$work/base" "$base"
  if [[ -d $work/base/$TIDE_PATH ]]; then render "$work/base/$TIDE_PATH"; fi >"$old"
  git worktree remove --force "$work/base"
fi

# One comment for each use of the action, edited in place.
marker="<!-- tide-diff $(git hash-object --stdin <<<"$TIDE_PATH $TIDE_RENDER $TIDE_NAMESPACE") -->"
changed=0
echo "$marker" >"$work/comment.md"
tide diff -o markdown -n "$TIDE_NAMESPACE" --exit-code -- "$old" "$new" >"$work/diff.md" || changed=1
if [[ ! -s $work/diff.md ]]; then
  failed=1
  echo "### Tide: the manifests cannot be read; see the check's log" >"$work/diff.md"
fi
tee -a "$work/comment.md" <"$work/diff.md" >>"$GITHUB_STEP_SUMMARY"

post() {
  local issues=repos/$GITHUB_REPOSITORY/issues ids
  ids=$(gh api --paginate "$issues/$PULL_REQUEST/comments" --jq ".[] | select(.body | startswith(\"$marker\")) | .id") ||
    return
  if [[ $ids ]]; then
    gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field "body=@$work/comment.md"
  elif ((changed)); then
    gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$work/comment.md"
  fi
}
if [[ $TIDE_COMMENT == true ]] && ! post; then
  echo "::warning::The diff is in the job's summary only: the token cannot comment (a fork's never can)."
fi
exit "$failed"
