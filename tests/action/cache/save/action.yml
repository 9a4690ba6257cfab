# Stands in for actions/cache/save. Like GitHub, it refuses most events, and a key that is taken.
inputs: { path: { required: true }, key: { required: true } }
runs:
  using: composite
  steps:
    - shell: bash
      env: { FOLDER: "${{ inputs.path }}", KEY: "${{ inputs.key }}" }
      run: |
        if [[ $GITHUB_EVENT_NAME =~ ^(schedule|push|workflow_dispatch)$ && ! -f $CACHES/$KEY.tar ]]; then
          tar -cf "$CACHES/$KEY.tar" -C "$FOLDER" .
        else
          echo "::warning::The cache was not saved."
        fi
