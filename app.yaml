# Google App Engine, standard environment. The steps are in docs/install.md.
runtime: python311
entrypoint: python -m bot serve

# Work goes on after each reply, and the other kinds of scaling stop an instance that has no requests.
instance_class: B2
manual_scaling:
  instances: 1

# These are plain text to everyone who can see the project, so no secret belongs here.
env_variables:
  # The secret in Secret Manager that holds your .env file, DATABASE_URL included.
  SETTINGS_SECRET: ci-triage
  # Logs wait for their scan in the temporary folder, which counts as memory here.
  MAX_LOG_MEGABYTES: "128"
  SCAN_WORKERS: "1"
