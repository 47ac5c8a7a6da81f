package brokers

// Topology is what a setup declares for a RabbitMQ queue, beside its name. Other brokers have no use for it.
type Topology struct {
	Durable   *bool             `yaml:"durable" doc:"RabbitMQ: whether the queue is durable. Left out, it is."`
	Arguments map[string]string `yaml:"arguments" doc:"RabbitMQ: the queue's arguments, such as x-queue-type. They must be those that the service declares it with."`
	Exchanges []Exchange        `yaml:"exchanges" doc:"RabbitMQ: exchanges to declare."`
	Bindings  []Binding         `yaml:"bindings" doc:"RabbitMQ: the exchanges that the queue is bound to."`
}

// Exchange is a RabbitMQ exchange.
type Exchange struct {
	Name      string            `yaml:"name" required:"true" doc:"The exchange's name."`
	Type      ExchangeType      `yaml:"type" doc:"How it routes. Left out, direct."`
	Durable   *bool             `yaml:"durable" doc:"Whether it is durable. Left out, it is."`
	Arguments map[string]string `yaml:"arguments" doc:"Its arguments, such as alternate-exchange."`
}

// ExchangeType is how an exchange routes.
type ExchangeType string

// Choices lists the types that RabbitMQ has without plugins.
func (ExchangeType) Choices() []string { return []string{"direct", "fanout", "topic", "headers"} }

// Binding routes messages from an exchange to the setup's queue.
type Binding struct {
	Exchange  string            `yaml:"exchange" required:"true" doc:"An exchange that this setup or an earlier one declares, or a built-in one such as amq.topic."`
	Key       string            `yaml:"key" doc:"The routing key, or for a topic exchange its pattern."`
	Arguments map[string]string `yaml:"arguments" doc:"What a headers exchange matches on."`
}
