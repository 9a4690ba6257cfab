"""The questions that are asked of the sightings. They touch no database or clock."""
