"""Getting the App running: its registration, its `.env` file, hosting platforms and the doctor's checks."""
