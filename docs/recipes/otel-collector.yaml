# For the contrib distribution. Replace the exporter with your own. The storage folder has to exist.
extensions:
  file_storage:
    directory: /var/lib/otelcol/file_storage

receivers:
  filelog:
    include: ["/var/log/leasereap/events.jsonl*"]
    start_at: beginning
    storage: file_storage
    operators:
      - type: json_parser

exporters:
  debug:
    verbosity: detailed

service:
  extensions: [file_storage]
  pipelines:
    logs:
      receivers: [filelog]
      exporters: [debug]
