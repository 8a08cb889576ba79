# For Fluent Bit 3.2 or later. Replace the output with your own. The folder of db has to exist.
parsers:
  - name: leasereap
    format: json

pipeline:
  inputs:
    - name: tail
      tag: leasereap
      # No wildcard: tail follows the rename, and would read a rotated file again.
      path: /var/log/leasereap/events.jsonl
      db: /var/lib/fluent-bit/leasereap.db
      read_from_head: true
      parser: leasereap
  outputs:
    - name: stdout
      match: leasereap
