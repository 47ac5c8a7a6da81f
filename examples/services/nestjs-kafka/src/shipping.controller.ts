import { Controller, Inject, Logger } from '@nestjs/common';
import { ClientKafka, EventPattern, Payload } from '@nestjs/microservices';
import { lastValueFrom } from 'rxjs';

interface Order {
  orderId: string;
  address: { city: string };
}

/** Turns each order into a shipment. */
@Controller()
export class ShippingController {
  private readonly logger = new Logger(ShippingController.name);

  constructor(@Inject('KAFKA') private readonly kafka: ClientKafka) {}

  @EventPattern('orders')
  async ship(@Payload() order: Order): Promise<void> {
    const shipment = { orderId: order.orderId, city: order.address.city, createdAt: new Date().toISOString() };
    await lastValueFrom(this.kafka.emit('shipments', { key: order.orderId, value: shipment }));
    this.logger.log(`Shipped ${order.orderId}`);
  }
}
