# your-app is your image, with /usr/local/bin/leasereap copied in.
services:
  app:
    image: your-app
    # This vouches that no other container, and nothing on the host, writes leases to the volume.
    entrypoint: [leasereap, run, --pid-space, shared, /var/lib/app/leases, --]
    # Setting an entrypoint drops the image's own command.
    command: [your-server]
    restart: unless-stopped
    volumes:
      - state:/var/lib/app

volumes:
  state:
