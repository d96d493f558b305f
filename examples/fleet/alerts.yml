# Prometheus alert rules. Scrape ks-notify --listen, or its --textfile through node_exporter.
groups:
  - name: kernelsight
    rules:
      - alert: KernelSightSignal
        expr: kernelsight_signal_active == 1
        annotations:
          summary: "{{ $labels.name }} on {{ $labels.host }}, culprit {{ $labels.culprit }}"
      - alert: KernelSightSignalAcrossFleet
        expr: count by (name) (count by (name, host) (kernelsight_signal_active)) >= 3
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.name }} on {{ $value }} hosts at once"
      - alert: KernelSightSilent
        expr: time() - kernelsight_pulse_timestamp_seconds > 120
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} has stopped reporting"
