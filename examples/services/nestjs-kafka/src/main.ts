import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ClientsModule, KafkaOptions, Transport } from '@nestjs/microservices';
import { ShippingController } from './shipping.controller';

const client = { brokers: (process.env.KAFKA_BROKERS ?? 'localhost:9092').split(',') };

@Module({
  imports: [ClientsModule.register([{ name: 'KAFKA', transport: Transport.KAFKA, options: { client, producerOnlyMode: true } }])],
  controllers: [ShippingController],
})
class AppModule {}

async function bootstrap(): Promise<void> {
  const app = await NestFactory.createMicroservice<KafkaOptions>(AppModule, {
    transport: Transport.KAFKA,
    options: { client, consumer: { groupId: 'shipping' } },
  });
  app.enableShutdownHooks();
  await app.listen();
}

void bootstrap();
