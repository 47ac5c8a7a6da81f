'use strict';
// The workload of sdk_test.go, on an SDK that speaks the query protocol and follows queue URLs.

const assert = require('node:assert');
const SQS = require(`${process.argv[2]}/node_modules/aws-sdk/clients/sqs`);

const sqs = new SQS({ endpoint: process.env.AWS_ENDPOINT_URL_SQS });
const call = (name, input) => sqs[name](input).promise();
const outcome = (batch) => `${batch.Successful.map((e) => e.Id).sort()} ${batch.Failed.map((e) => `${e.Id}:${e.Code}`)}`;

async function main() {
  assert.equal(sqs.api.protocol, 'query');
  const { QueueUrl } = await call('getQueueUrl', { QueueName: 'orders.fifo' });
  assert.equal(QueueUrl, process.env.SQS_QUEUE_URL);
  const MessageAttributes = { b: { DataType: 'Binary', BinaryValue: Buffer.from([0, 255]) }, a: { DataType: 'String', StringValue: 'é' } };
  const message = { QueueUrl, MessageBody: 'a secret <&> é', MessageGroupId: 'g1', MessageAttributes };
  const [faked, real] = [await call('sendMessage', message), await call('sendMessage', message)];
  assert.equal(faked.MD5OfMessageAttributes, real.MD5OfMessageAttributes);

  const Entries = ['a', 'b', 'c'].map((Id) => ({ Id, MessageBody: Id, MessageGroupId: 'g2' }));
  assert.equal(outcome(await call('sendMessageBatch', { QueueUrl, Entries })), 'b,c a:InternalError');

  const { Messages } = await call('receiveMessage', { QueueUrl, MaxNumberOfMessages: 10, AttributeNames: ['All'] });
  assert.deepEqual(Messages.map((m) => m.Body), [message.MessageBody, message.MessageBody, 'b']);
  assert.ok(Number(Messages[2].Attributes.SentTimestamp) > Date.now() + 50 * 60 * 1000);

  const held = Messages.slice(1).map((m, i) => ({ Id: String(i), ReceiptHandle: m.ReceiptHandle }));
  const changed = await call('changeMessageVisibilityBatch', { QueueUrl, Entries: held.map((e) => ({ ...e, VisibilityTimeout: 600 })) });
  assert.equal(outcome(changed), '0 1:AWS.SimpleQueueService.MessageNotInflight');
  assert.equal(outcome(await call('deleteMessageBatch', { QueueUrl, Entries: held })), '0,1 ');
  const { Attributes } = await call('getQueueAttributes', { QueueUrl, AttributeNames: ['All'] });
  assert.equal(Attributes.ApproximateNumberOfMessagesNotVisible, '1');
}

main();
