package brokers

// Topology is what a setup declares round a RabbitMQ queue.
type Topology struct{}
