name: only pushes to main are deployed, once each, and a retry holds the line for its repository
start: 2026-03-02T09:00:00Z
results:
  deploy: [{error: exit code 1, times: 1}]
steps:
  - signal: &first
      name: github
      headers: &push {x-github-event: push}
      payload: {ref: refs/heads/main, deleted: false, after: aaa, repository: {full_name: shop/web}}
      dedupeKey: delivery-1
  - signal: *first
  - signal:
      name: github
      headers: *push
      payload: {ref: refs/heads/main, deleted: false, after: bbb, repository: {full_name: shop/web}}
  - signal:
      name: github
      headers: *push
      payload: {ref: refs/heads/main, deleted: false, after: ccc, repository: {full_name: shop/api}}
  - signal:
      name: github
      headers: *push
      payload: {ref: refs/heads/topic, deleted: false, after: ddd, repository: {full_name: shop/web}}
  - signal: {name: github, headers: {x-github-event: ping}}
  - wait: 1m
  - expect:
      deploy:
        runs: 3
        inputs:
          - {env: {REPOSITORY: shop/web, COMMIT: aaa}}
          - {env: {REPOSITORY: shop/api, COMMIT: ccc}}
          - {env: {REPOSITORY: shop/web, COMMIT: aaa}}
          - {env: {REPOSITORY: shop/web, COMMIT: bbb}}
