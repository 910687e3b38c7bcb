"""What runs the services of the Compose stack. As a provider, Dropflow needs none of it."""
