package grpcio

import (
	"fmt"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// MaxElements bounds the entries of all the lists and maps in a request. Two bytes of one may decode to a hundred.
const MaxElements = 1 << 16

// Unmarshal decodes a request that is within [MaxElements].
func Unmarshal(data []byte, request proto.Message) error {
	const smallestElement = 2
	if len(data) > MaxElements*smallestElement && countElements(data, request.ProtoReflect().Descriptor()) > MaxElements {
		return fmt.Errorf("the request's lists and maps are over the limit of %d entries", MaxElements)
	}
	return proto.Unmarshal(data, request)
}

// countElements leaves malformed bytes to the decoder. No message of the protocol contains itself, which bounds the depth.
func countElements(data []byte, of protoreflect.MessageDescriptor) (count int) {
	for len(data) > 0 && count <= MaxElements {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		if field := of.Fields().ByNumber(number); field != nil && kind == protowire.BytesType {
			if field.Cardinality() == protoreflect.Repeated {
				count++
			}
			if field.Message() != nil {
				_, _, tagSize := protowire.ConsumeTag(data)
				inner, _ := protowire.ConsumeBytes(data[tagSize:])
				count += countElements(inner, field.Message())
			}
		}
		data = data[size:]
	}
	return count
}

// codec is gRPC's own, but decodes with [Unmarshal].
type codec struct{ encoding.CodecV2 }

func (codec) Unmarshal(data mem.BufferSlice, request any) error {
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	return Unmarshal(whole.ReadOnlyData(), request.(proto.Message))
}
