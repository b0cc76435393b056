# Alert rules for Prometheus, whose job for Waypost must be called waypost. `waypost status` explains each alert.
groups:
  - name: waypost
    rules:
      - alert: WaypostDown
        expr: up{job="waypost"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Waypost does not answer"}
      - alert: WaypostCriticalProblem
        expr: waypost_problems{severity="critical"} > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Mail is stuck or refused: {{ $labels.cause }}"}
      - alert: WaypostNeedsAttention
        expr: waypost_problems{cause=~"flood|copy_refused|journal_refused|sender_refused|failed|reload_failed|config_changed", severity="alerting"} > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Status warns of {{ $labels.cause }}"}
      - alert: WaypostRefusesMail
        expr: waypost_accepting == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "New mail is being refused"}
      - alert: WaypostQueueTooLong
        expr: waypost_queue_messages{queue!="Poison"} > 1000
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.queue }} holds {{ $value }} messages"}
      - alert: WaypostQueueTooOld
        expr: waypost_queue_oldest_age_seconds{queue!="Poison"} > 4 * 3600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Mail has waited in {{ $labels.queue }} for {{ $value | humanizeDuration }}"}
      - alert: WaypostPoison
        expr: waypost_queue_messages{queue="Poison"} > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Poison holds {{ $value }} messages"}
      - alert: WaypostAgentStuck
        expr: waypost_agent_oldest_job_age_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Agent {{ $labels.agent }} is stuck"}
      - alert: WaypostBackPressure
        expr: waypost_back_pressure_level > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Back pressure is slowing or refusing mail"}
      - alert: WaypostConnectorDown
        expr: waypost_connector_up == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.connector }} takes no mail"}
      - alert: WaypostSuspensionForgotten
        expr: waypost_oldest_suspension_age_seconds > 8 * 3600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A queue or message has been suspended for {{ $value | humanizeDuration }}"}
      - alert: WaypostCredentialExpires
        expr: waypost_credential_expiry_timestamp_seconds - time() < 14 * 86400
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.credential }} expires within 14 days"}
      - alert: WaypostCredentialFails
        expr: waypost_credentials_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A certificate or login cannot be read or renewed"}
      - alert: WaypostWebhookDown
        expr: waypost_webhook_up == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Webhook {{ $labels.webhook }} takes no events"}
      - alert: WaypostMemberDown
        expr: waypost_member_up == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Member {{ $labels.member }} is not connected"}
      - alert: WaypostSettingsDiffer
        expr: waypost_member_settings_alike == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The members of the group have different settings"}
      - alert: WaypostGroupUnheard
        expr: waypost_groups_heard == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Mail waits for a group that has not been heard from"}
      - alert: WaypostEtcdDown
        expr: waypost_etcd_up == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The server cannot use etcd"}
      - alert: WaypostMailWithoutCopy
        expr: waypost_shadow_copying_up == 0 or waypost_messages_without_copy > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Mail has no shadow copy"}
      - alert: WaypostReplicaBehind
        expr: waypost_folder_store_up == 0 or waypost_folder_replicas_in_step == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The public folders fail, or a replica is behind"}
