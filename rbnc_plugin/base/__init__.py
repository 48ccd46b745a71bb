"""What every package needs: errors, feedback, threads, arrays, boxes and figures."""
