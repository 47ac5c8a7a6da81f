module github.com/skewproxy/skewproxy/drivers/go

go 1.26.8

require github.com/rabbitmq/amqp091-go v1.3.1
