"""What every layer needs: errors, options, records, progress, time, devices and downloads."""
