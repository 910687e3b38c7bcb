"""Where senders put files. A source lists what is ready, and hands over one exact version of it."""
