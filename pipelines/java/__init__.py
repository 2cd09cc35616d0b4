"""The Java notations that Scoopi jobs are written in."""
