"""What `status` tells: where each job stands, and whether that is cause for alarm."""
