# Stands in for actions/cache/restore, which would come from github.com. Caches are archives in the folder $CACHES.
inputs: { path: { required: true }, key: { required: true } }
outputs:
  cache-hit: { value: "${{ steps.unpack.outputs.hit }}" }
runs:
  using: composite
  steps:
    - id: unpack
      shell: bash
      env: { FOLDER: "${{ inputs.path }}", KEY: "${{ inputs.key }}" }
      run: |
        if [ -f "$CACHES/$KEY.tar" ]; then
          mkdir -p "$FOLDER"
          tar -xf "$CACHES/$KEY.tar" -C "$FOLDER"
          echo hit=true >> "$GITHUB_OUTPUT"
        fi
