# Replace the sink with your own.
sources:
  leasereap_file:
    type: file
    # Vector knows a file by its content, so it does not read a rotated one twice.
    include: ["/var/log/leasereap/events.jsonl*"]
    read_from: beginning

transforms:
  leasereap:
    type: remap
    inputs: [leasereap_file]
    source: . = parse_json!(.message)

sinks:
  out:
    type: console
    inputs: [leasereap]
    encoding:
      codec: json
