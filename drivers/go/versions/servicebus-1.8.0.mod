module github.com/skewproxy/skewproxy/drivers/go

go 1.26.8

require github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus v1.8.0

require (
	github.com/Azure/azure-sdk-for-go/sdk/azcore v1.17.0 // indirect
	github.com/Azure/azure-sdk-for-go/sdk/internal v1.10.0 // indirect
	github.com/Azure/go-amqp v1.3.0 // indirect
	golang.org/x/net v0.34.0 // indirect
	golang.org/x/text v0.21.0 // indirect
)
