"""What every part of the daemon uses: settings, secrets, errors, logs and schedules."""
