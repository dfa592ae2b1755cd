// The Node.js SDK against the daemons, topics and groups that sdks_test.go prepares.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setServers } from 'node:dns';
import { writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConsumeResult, FilterExpression, LitePushConsumerImpl, Producer, PushConsumer, SimpleConsumer } from 'rocketmq-client-nodejs';
import definition from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/definition_pb.js';

const { FilterType, TransactionResolution } = definition;
const PATIENCE = 14_000;
const INVISIBLE = 300_000;
const LARGE = '订单 '.repeat(5000);
const OPEN = { endpoints: process.env.ENDPOINT, namespace: '', requestTimeout: PATIENCE };

setServers([]); // grpc-js would ask a DNS server for a TXT record of localhost

const text = message => message.body.toString();
const draft = (topic, body, fields) => ({ topic, body: Buffer.from(body), ...fields });

async function started(client) {
  await client.startup();
  return client;
}

function simple(topic, filter = '*', config = OPEN) {
  return started(new SimpleConsumer({ ...config, consumerGroup: randomUUID(), subscriptions: new Map([[topic, filter]]), awaitDuration: 1000 }));
}

async function until(done, step = () => sleep(20)) {
  for (const deadline = Date.now() + PATIENCE; !done() && Date.now() < deadline;) await step();
}

async function expect(consumer, ...bodies) {
  const received = [];
  await until(() => received.length >= bodies.length, async () => received.push(...await consumer.receive(32, INVISIBLE)));
  assert.deepEqual(received.map(text).sort(), bodies.sort());
  return received;
}

function inbox(accept = () => true) {
  const received = [];
  return {
    consume(message) {
      received.push([text(message), message.deliveryAttempt]);
      return accept(message) ? ConsumeResult.SUCCESS : ConsumeResult.FAILURE;
    },
    async expect(deliveries) {
      await until(() => received.length >= deliveries.length);
      assert.deepEqual(received, deliveries);
    },
  };
}

function push(consumerGroup, topic, messageListener) {
  return started(new PushConsumer({ ...OPEN, consumerGroup, subscriptions: new Map([[topic, '*']]), messageListener }));
}

const producer = await started(new Producer({
  ...OPEN,
  topic: 'transaction',
  checker: { check: async message => text(message) === 'checked' ? TransactionResolution.COMMIT : TransactionResolution.TRANSACTION_RESOLUTION_UNSPECIFIED },
}));

describe('the Node.js SDK', { concurrency: true }, () => {
  test('a compressed Remoting message arrives whole', async () => {
    const [got] = await expect(await simple('from-remoting'), LARGE);
    assert.ok(!got.corrupted);
    assert.deepEqual([got.messageId, got.tag, got.keys, got.properties.get('region')], [process.env.REMOTING_ID, '已付', ['k1', 'k2'], '东']);
  });

  test('a message for the Remoting client is accepted', async () => {
    const sent = await producer.send(draft('to-remoting', LARGE, { tag: '已付', keys: ['k1', 'k2'], properties: new Map([['region', '东']]) }));
    writeFileSync('sent-id', sent.messageId);
  });

  test('filters and a changed invisible time', async () => {
    for (const tag of 'abc') await producer.send(draft('filtered', tag, { tag }));
    await expect(await simple('filtered', 'a || c'), 'a', 'c');
    const consumer = await simple('filtered', new FilterExpression("TAGS = 'b'", FilterType.SQL));
    await consumer.changeInvisibleDuration((await expect(consumer, 'b'))[0], 1000);
    const [again] = await expect(consumer, 'b');
    assert.equal(again.deliveryAttempt, 2);
    await consumer.ack(again);
  });

  test('a push consumer gets a failed message again', async () => {
    await producer.send(draft('retried', 'm'));
    const listener = inbox(message => message.deliveryAttempt > 1);
    await push('retry', 'retried', listener);
    await listener.expect([['m', 1], ['m', 2]]);
  });

  test('a FIFO group keeps the order', async () => {
    const bodies = [...'0123456789'];
    for (const body of bodies) await producer.send(draft('fifo', body, { messageGroup: 'one' }));
    const listener = inbox();
    await push('fifo', 'fifo', listener);
    await listener.expect(bodies.map(body => [body, 1]));
  });

  test('a lite consumer gets only its own lite topic', async () => {
    const messageListener = inbox();
    const consumer = await started(new LitePushConsumerImpl({ ...OPEN, consumerGroup: 'lite', bindTopic: 'lite', messageListener }));
    await consumer.subscribeLite('a');
    for (const body of ['b1', 'a1', 'b2', 'a2']) await producer.send(draft('lite', body, { liteTopic: body[0] }));
    await messageListener.expect([['a1', 1], ['a2', 1]]);
  });

  test('a delayed message comes at its time unless recalled', async () => {
    const later = await producer.send(draft('delay', 'recalled', { delay: 3_600_000 }));
    assert.equal((await producer.recallMessage('delay', later.recallHandle)).messageId, later.messageId);
    const due = new Date(Date.now() + 2000);
    await producer.send(draft('delay', 'kept', { deliveryTimestamp: due }));
    await expect(await simple('delay'), 'kept');
    assert.ok(new Date() >= due);
  });

  test('transactions are committed, rolled back or checked', async () => {
    async function begin(body) {
      const transaction = producer.beginTransaction();
      await producer.send(draft('transaction', body), transaction);
      return transaction;
    }
    await (await begin('rolled back')).rollback();
    await (await begin('committed')).commit();
    await begin('checked');
    await expect(await simple('transaction'), 'committed', 'checked');
  });

  test('TLS with a checked certificate, and a password', async () => {
    // grpc-js gives its host as the TLS server name, which Node.js refuses if it is an IP address.
    const endpoints = process.env.GUARDED_ENDPOINT.replace('127.0.0.1', 'localhost');
    const guarded = accessSecret => ({ ...OPEN, endpoints, sslEnabled: true, sessionCredentials: { accessKey: 'admin', accessSecret } });
    await (await started(new Producer(guarded('admin-secret')))).send(draft('orders', 'secret'));
    await expect(await simple('orders', '*', guarded('admin-secret')), 'secret');
    await assert.rejects(async () => (await started(new Producer(guarded('wrong')))).send(draft('orders', 'refused')), { code: 40100 });
  });
});
