"""What every part of the daemon uses: settings, time, processes, logs and output."""
