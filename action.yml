name: Tide review
description: Lint Reflexes, run their scenarios, and comment on the pull request with the change in behaviour.
branding: {icon: clock, color: blue}

inputs:
  path:
    description: The folder with the manifests and their scenario files.
    default: .
  render:
    description: A command that prints the manifests, such as `kubectl kustomize overlays/prod`. It is run in `path`.
    default: ""
  namespace:
    description: The namespace of objects that name none.
    default: default
  strict:
    description: Whether warnings fail the check.
    default: "false"
  comment:
    description: Whether to post the diff as a comment. It is always in the job's summary.
    default: "true"
  token:
    description: "A token with `pull-requests: write`."
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with: {python-version: "3.13", update-environment: false}
    - name: Install Tide
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/tide"
        "$RUNNER_TEMP/tide/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Review
      shell: bash
      env:
        TIDE_PATH: ${{ inputs.path }}
        TIDE_RENDER: ${{ inputs.render }}
        TIDE_NAMESPACE: ${{ inputs.namespace }}
        TIDE_STRICT: ${{ inputs.strict }}
        TIDE_COMMENT: ${{ inputs.comment }}
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        BASE_SHA: ${{ github.event.pull_request.base.sha }}
      run: PATH="$RUNNER_TEMP/tide/bin:$PATH" bash "$GITHUB_ACTION_PATH/hack/review-action.sh"
