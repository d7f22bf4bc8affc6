# yaml-language-server: $schema=../docs/contract.schema.json
# A reference table: codes that were renamed, padding that was dropped, and a column on each side alone.
version: 1
id: reference-table
title: Plans
owners: [product-owner]
source: legacy
target: warehouse
snapshot: {kind: frozen, label: Price list of 2026}
by_type:
  text: {normalize: [trim_end]}

tables:
  - id: plans
    key: [plan]
    columns:
      plan: {source: Code, normalize: [casefold]}
      is_sold: {source: Active, type: boolean, map: {Y: true, N: false}}
    ignore:
      - {side: source, column: Fax, reason: Nobody has used it since 2009}
      - {side: target, column: loaded_at, reason: Added by the loader}
    reveal: [plan, name, is_sold]
