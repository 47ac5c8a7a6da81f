module github.com/skewproxy/skewproxy/drivers/go

go 1.26.8

require github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus v1.8.1

require (
	github.com/Azure/azure-sdk-for-go/sdk/azcore v1.17.1 // indirect
	github.com/Azure/azure-sdk-for-go/sdk/internal v1.10.0 // indirect
	github.com/Azure/go-amqp v1.4.0 // indirect
	golang.org/x/net v0.38.0 // indirect
	golang.org/x/text v0.23.0 // indirect
)
