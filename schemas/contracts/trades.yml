schema_id: trades
version: v1.0
fields:
  symbol: {type: string, meaning: Ticker on the exchange}
  side: {type: string, enum: [buy, sell], meaning: Our side of the trade}
  price: {type: "decimal(12,2)", unit: USD per share, meaning: Executed price}
  size: {type: bigint, unit: shares, meaning: Executed quantity}
