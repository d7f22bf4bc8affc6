# yaml-language-server: $schema=../docs/contract.schema.json
# A cutover under change capture. Move the boundary on with `signoff run cutover --until ...`.
version: 1
id: cutover
title: Accounts during the cutover
owners: [operations-owner]
source: legacy
target: warehouse
snapshot: {kind: watermark, label: Cutover night, until: "2026-04-01 22:00:00"}

tables:
  - id: accounts
    key: [account_id]
    watermark:
      column: updated_at
      applied: SELECT max(applied_until) FROM replication
      deletes: {table: deleted_accounts, column: deleted_at}
    reveal: [account_id, updated_at]
    measures:
      - {id: balances, value: sum(balance)}
