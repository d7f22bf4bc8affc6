# yaml-language-server: $schema=../docs/contract.schema.json
# Each subscription's history must be the same, and must be one that the new system allows.
version: 1
id: status-transitions
title: Subscription histories
owners: [product-owner]
source: legacy
target: warehouse
snapshot: {kind: frozen, label: Histories on 2026-03-31}

tables:
  - id: status_changes
    key: [subscription_id, changed_at]
    columns:
      status: {map: {T: trial, A: active, S: suspended, C: cancelled}}
      changed_at: {timezone: Europe/Berlin}
    reveal: [subscription_id, status]
    measures:
      - {id: changes, value: count(*), by: [status]}
    invariants:
      - id: allowed-steps
        query: |
          SELECT subscription_id, status FROM (
            SELECT *, lag(status) OVER (PARTITION BY subscription_id ORDER BY changed_at) AS before
            FROM status_changes)
          WHERE before || '>' || status NOT IN (
            'trial>active', 'trial>cancelled', 'active>suspended', 'active>cancelled', 'suspended>active')

exceptions:
  - id: revived
    owner: product-owner
    reason: Support revived one cancelled subscription by hand in the old system
    expires: 2099-12-31
    table: status_changes
    kind: invariant_violation
    check: allowed-steps
    keys: [[2, active]]
