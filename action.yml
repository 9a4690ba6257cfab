name: ci-triage
description: Tells infrastructure faults from code failures in one comment per pull request, and answers /retest.
branding:
  icon: activity
  color: orange

# No step is given any text from the event: the program reads it from GITHUB_EVENT_PATH.
runs:
  using: composite
  steps:
    - name: Name the cache
      id: cache-key
      shell: bash
      working-directory: ${{ github.action_path }}
      run: python3 -I action/install.py key >> "$GITHUB_OUTPUT"
    - name: Restore the installation
      id: restore
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/ci-triage
        key: ${{ steps.cache-key.outputs.key }}
    - name: Install
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        FOLDER: ${{ runner.temp }}/ci-triage
      run: python3 -I action/install.py into "$FOLDER"
    # GitHub lets only these events save a cache. A sweep may have nothing to do, so it compiles all that others need.
    - name: Compile for the cache
      id: compile
      if: >-
        steps.restore.outputs.cache-hit != 'true' &&
        contains(fromJSON('["schedule", "push", "workflow_dispatch"]'), github.event_name)
      shell: bash
      working-directory: ${{ runner.temp }}/ci-triage
      env:
        XDG_CACHE_HOME: ${{ runner.temp }}/ci-triage/cache
      run: python3 -E -S -c "from bot.cli.action import load_everything; load_everything()"
    - name: Save the installation
      if: steps.compile.outcome == 'success'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/ci-triage
        key: ${{ steps.cache-key.outputs.key }}
    - name: Triage
      shell: bash
      working-directory: ${{ runner.temp }}/ci-triage
      env:
        GITHUB_TOKEN: ${{ github.token }}
        XDG_CACHE_HOME: ${{ runner.temp }}/ci-triage/cache # for the compiled rules
      run: python3 -E -S -m bot action
