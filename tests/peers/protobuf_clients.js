// Registers `.proto` text with two JavaScript clients, produces a message with each, and prints what each reads
// of the topic. The argument is JSON: {broker, registry, topic, parts, order}.

const { create, createFileRegistry, fromBinary, toJson } = require("@bufbuild/protobuf");
const { FileDescriptorSetSchema } = require("@bufbuild/protobuf/wkt");
const confluent = require("@confluentinc/schemaregistry");
const { SchemaRegistry } = require("@kafkajs/confluent-schema-registry");
const { Kafka, logLevel } = require("kafkajs");

const given = JSON.parse(process.argv[2]);
const subject = `${given.topic}-value`;
const references = [{ name: "parts.proto", subject: "parts.proto", version: 1 }];

// It writes no message indexes, and parses the text that the registry returns.
async function kafkajsClient() {
  const client = () => new SchemaRegistry({ host: given.registry });
  await client().register({ type: "PROTOBUF", schema: given.parts }, { subject: "parts.proto" });
  const { id } = await client().register({ type: "PROTOBUF", schema: given.order, references }, { subject });
  return {
    id,
    value: await client().encode(id, { id: 1, box: { label: "kafkajs" }, counts: { a: 2 } }),
    read: async (value) => (await client().decode(value)).toJSON(),
  };
}

// It writes with generated types, and reads with the descriptors that the registry makes of the text.
async function confluentClient() {
  const client = new confluent.SchemaRegistryClient({ baseURLs: [given.registry] });
  const id = await client.register(subject, { schemaType: "PROTOBUF", schema: given.order, references });
  const registry = createFileRegistry(fromBinary(FileDescriptorSetSchema, Buffer.from(given.compiled, "base64")));
  const order = registry.getMessage("shop.Order");
  const writer = new confluent.ProtobufSerializer(client, confluent.SerdeType.VALUE, { useLatestVersion: true, registry });
  const reader = new confluent.ProtobufDeserializer(client, confluent.SerdeType.VALUE, {});
  return {
    id,
    value: await writer.serialize(given.topic, create(order, { id: 2, box: { label: "confluent" } })),
    read: async (value) => toJson(order, await reader.deserialize(given.topic, value)),
  };
}

async function consume(kafka, count) {
  const consumer = kafka.consumer({ groupId: given.topic });
  await consumer.subscribe({ topic: given.topic, fromBeginning: true });
  const values = [];
  await new Promise((done) =>
    consumer.run({ eachMessage: async ({ message }) => values.push(message.value) === count && done() }),
  );
  await consumer.disconnect();
  return values;
}

async function main() {
  const clients = [await kafkajsClient(), await confluentClient()];
  const kafka = new Kafka({ brokers: [given.broker], logLevel: logLevel.NOTHING });
  const producer = kafka.producer();
  await producer.connect();
  await producer.send({ topic: given.topic, messages: clients.map(({ value }) => ({ value })) });
  await producer.disconnect();
  const values = await consume(kafka, clients.length);
  const read = await Promise.all([clients[0].read(values[0]), clients[0].read(values[1]), clients[1].read(values[1])]);
  console.log(JSON.stringify({ ids: clients.map(({ id }) => id), read }));
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
