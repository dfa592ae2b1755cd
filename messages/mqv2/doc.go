// Package mqv2 holds the messages and stubs of the gRPC protocol that RocketMQ 5's SDKs speak.
//
// The messages live in a protobuf package of our own, so a program can link this one beside an official SDK. Only the
// service keeps its name on the wire. Generating needs protoc with its standard types (Debian: protobuf-compiler and
// libprotobuf-dev).
package mqv2

//go:generate sh -c "protoc -I ../.. --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=paths=source_relative:../.. messages/mqv2/model.proto messages/mqv2/calls.proto messages/mqv2/telemetry.proto messages/mqv2/status.proto messages/mqv2/relay.proto"
//go:generate sh -c "protoc -I ../.. --plugin=protoc-gen-go-grpc=$(go tool -n protoc-gen-go-grpc) --go-grpc_out=paths=source_relative:../.. messages/mqv2/service.proto"
