# Schema pairs and the right answer for each.
#
# `old` and `new` give only the body: for `avro` a record's fields, for `json` an object schema without
# its `type`, for `fields` a field list's fields (`partial: true` marks the new list as partial).
# `changes` is every "path kind", in report order. `status` is under landing, strict, reconciliation.

- name: reordering, docs and spellings are no change
  avro:
    old: [{name: id, type: long}, {name: wait, type: int, unit: ms, meaning: Time in queue}]
    new: [{name: wait, type: {type: int}, doc: new words, unit: milliseconds, meaning: "time  in queue"}, {name: id, type: long}]
  changes: []
  status: [unchanged, unchanged, unchanged]

- name: a nullable field is added
  avro:
    old: [{name: id, type: long}]
    new: [{name: id, type: long}, {name: promo, type: ["null", string], default: null}]
  changes: [promo added_field]
  status: [non_breaking, non_breaking, non_breaking]

- name: dollars become cents
  avro:
    old: [{name: amount, type: long, unit: USD}]
    new: [{name: amount, type: long, unit: USD cents}]
  changes: [amount unit_changed]
  status: [breaking, breaking, breaking]

- name: gross becomes net
  avro:
    old: [{name: amount, type: double, meaning: Gross amount}]
    new: [{name: amount, type: double, meaning: Net amount}]
  changes: [amount meaning_changed]
  status: [breaking, breaking, breaking]

- name: a unit changes inside a list of records
  avro:
    old: [{name: legs, type: {type: array, items: {type: record, name: Leg, fields: [{name: length, type: double, unit: km}]}}}]
    new: [{name: legs, type: {type: array, items: {type: record, name: Leg, fields: [{name: length, type: double, unit: miles}]}}}]
  changes: ["legs[].length unit_changed"]
  status: [breaking, breaking, breaking]

- name: a unit is no longer stated
  avro:
    old: [{name: mass, type: double, unit: kg}]
    new: [{name: mass, type: double}]
  changes: [mass annotation_removed]
  status: [review, review, review]

- name: int becomes long
  avro:
    old: [{name: qty, type: int}]
    new: [{name: qty, type: long}]
  changes: [qty type_widened]
  status: [non_breaking, breaking, breaking]

- name: long becomes int
  avro:
    old: [{name: qty, type: long}]
    new: [{name: qty, type: int}]
  changes: [qty type_narrowed]
  status: [breaking, breaking, breaking]

- name: two decimal places are lost
  avro:
    old: [{name: fee, type: {type: bytes, logicalType: decimal, precision: 18, scale: 4}}]
    new: [{name: fee, type: {type: bytes, logicalType: decimal, precision: 18, scale: 2}}]
  changes: [fee scale_narrowed]
  status: [breaking, breaking, breaking]

- name: a timestamp loses its zone
  avro:
    old: [{name: at, type: {type: long, logicalType: timestamp-millis}}]
    new: [{name: at, type: {type: long, logicalType: local-timestamp-millis}}]
  changes: [at timezone_changed]
  status: [breaking, breaking, breaking]

- name: a timestamp gets finer
  avro:
    old: [{name: at, type: {type: long, logicalType: timestamp-millis}}]
    new: [{name: at, type: {type: long, logicalType: timestamp-micros}}]
  changes: [at scale_widened]
  status: [non_breaking, breaking, non_breaking]

- name: a status gains a value
  avro:
    old: [{name: status, type: {type: enum, name: S, symbols: [placed, shipped]}}]
    new: [{name: status, type: {type: enum, name: S, symbols: [placed, shipped, held]}}]
  changes: [status enum_values_added]
  status: [non_breaking, breaking, review]

- name: a drop beside an add is a possible rename
  avro:
    old: [{name: ship_region, type: string}]
    new: [{name: shipping_region, type: string, default: ""}, {name: vip, type: boolean, default: false}]
  changes: [ship_region removed_required, shipping_region added_field, vip added_field]
  possible_rename: {ship_region: shipping_region}
  status: [breaking, breaking, breaking]

- name: an alias declares a rename
  avro:
    old: [{name: zip, type: string}]
    new: [{name: postcode, type: string, aliases: [zip]}]
  changes: [zip renamed]
  status: [review, breaking, breaking]

- name: an optional field is removed
  avro:
    old: [{name: id, type: long}, {name: note, type: ["null", string], default: null}]
    new: [{name: id, type: long}]
  changes: [note removed_optional]
  status: [review, review, breaking]

- name: a field becomes nullable with a default
  avro:
    old: [{name: email, type: string}]
    new: [{name: email, type: ["null", string], default: null}]
  changes: [email nonnullable_to_nullable, email required_to_optional]
  status: [non_breaking, breaking, non_breaking]

- name: a recursive schema equals itself
  avro:
    old: [{name: part, type: {type: record, name: Part, fields: [{name: parent, type: ["null", Part]}]}}]
    new: [{name: part, type: {type: record, name: Part, fields: [{name: parent, type: ["null", Part]}]}}]
  changes: []
  status: [unchanged, unchanged, unchanged]

- name: a unit changes behind a local reference
  json:
    old: {properties: {ttl: {$ref: "#/$defs/span"}}, $defs: {span: {type: integer, x-unit: s}}}
    new: {properties: {ttl: {type: integer, unit: ms}}}
  changes: [ttl unit_changed]
  status: [breaking, breaking, breaking]

- name: two spellings of nullable are one
  json:
    old: {properties: {note: {type: [string, "null"]}}}
    new: {properties: {note: {anyOf: [{type: "null"}, {type: string}]}}}
  changes: []
  status: [unchanged, unchanged, unchanged]

- name: an integer gains fractions
  json:
    old: {properties: {size: {type: integer}}}
    new: {properties: {size: {type: number}}}
  changes: [size integer_to_fractional]
  status: [non_breaking, breaking, breaking]

- name: a string gets shorter
  json:
    old: {properties: {name: {type: string, maxLength: 200}}}
    new: {properties: {name: {type: string, maxLength: 20}}}
  changes: [name constraint_tightened]
  status: [non_breaking, non_breaking, non_breaking]

- name: what the diff cannot judge does not pass
  json:
    old: {properties: {a: {type: string}}}
    new: {properties: {a: {type: string}}, not: {required: [a]}}
  changes: []
  coverage_complete: false
  status: [review, review, review]

- name: drift that a reconciliation absorbs
  fields:
    old: {id: {type: bigint}, amount: {type: "decimal(38,2)"}, email: {type: text}}
    new: {id: {type: INT8}, amount: {type: "NUMERIC(38, 4)"}, email: {type: string, nullable: true}, ingested_at: {type: timestamp, nullable: true}}
  changes: [amount scale_widened, email nonnullable_to_nullable, ingested_at added_field]
  status: [non_breaking, breaking, non_breaking]
  plan: {policy: reconciliation, projections: [ingested_at], casts: [amount], coalesce: [email]}

- name: an id becomes text
  fields:
    old: {id: {type: bigint}}
    new: {id: {type: text}}
  changes: [id widened_to_string]
  status: [non_breaking, breaking, breaking]

- name: a partial list is no clean bill of health
  fields:
    old: {symbol: {type: string}, price: {type: number, unit: USD per share}}
    new: {symbol: {type: string}}
  partial: true
  changes: []
  coverage_complete: false
  status: [review, review, review]
