name: ci-triage
on:
  workflow_run: { workflows: ["**"], types: [completed] }
  issue_comment: { types: [created] }
  schedule: [{ cron: "7,37 * * * *" }]
  workflow_dispatch:
permissions:
  { actions: write, checks: read, contents: read, issues: write, pull-requests: write, statuses: read }
jobs:
  triage:
    # Only for what can concern a pull request. A skipped job is not billed.
    if: >-
      (!github.event.issue || github.event.issue.pull_request) &&
      (!github.event.workflow_run || startsWith(github.event.workflow_run.event, 'pull_request') ||
      contains(fromJSON('["push", "dynamic", "deployment", "deployment_status"]'), github.event.workflow_run.event))
    runs-on: ubuntu-latest
    concurrency: ci-triage-${{ github.event.workflow_run.head_sha || github.event.issue.number }}
    steps:
      - uses: OWNER/ci-triage@main
