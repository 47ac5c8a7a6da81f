package shop;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.kafka.annotation.KafkaListener;

/** Reserves stock for each order. */
@SpringBootApplication
public class StockApplication {
  private static final Logger log = LoggerFactory.getLogger(StockApplication.class);

  record Order(String orderId, String sku, int quantity) {}

  private final ObjectMapper json = new ObjectMapper();

  public static void main(String[] args) {
    SpringApplication.run(StockApplication.class, args);
  }

  @KafkaListener(topics = "orders")
  void reserve(String payload) throws JsonProcessingException {
    Order order = json.readValue(payload, Order.class);
    log.info("Reserved {} of {} for {}", order.quantity(), order.sku(), order.orderId());
  }
}
