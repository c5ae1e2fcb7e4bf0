"""An experiment becomes jobs, workers train and score them, and a folder keeps each finished run."""
