package load

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"golang.org/x/net/http2/hpack"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// sdk is one connection that presents itself as a client of the Java gRPC SDK does.
type sdk struct {
	*multiplexer
	fields   []hpack.HeaderField
	signedAt int64 // the second in which the date and the signature were made
}

// Where the header fields lie that change.
const fieldPath, fieldRequestID, fieldDate, fieldSignature = 2, 4, 5, 6

// newSDK shakes hands on the Telemetry stream, which then stays open: RocketMQ serves no receive without it.
func newSDK(w *wire, settings *mqv2.Settings) (*sdk, error) {
	scheme := "http"
	if w.Dialer.TLS != nil {
		scheme = "https"
	}
	c := &sdk{}
	for _, pair := range [][2]string{
		{":method", "POST"}, {":scheme", scheme}, {":path"}, {":authority", w.GRPC}, {"x-mq-request-id"}, {"x-mq-date-time"}, {"authorization"},
		{"content-type", "application/grpc"}, {"te", "trailers"},
		{"x-mq-client-id", fmt.Sprintf("%s@%08x", w.group, rand.Uint32())}, {"x-mq-language", "JAVA"}, {"x-mq-client-version", "5.2.2"}, {"x-mq-protocol", "v2"},
		{"grpc-timeout", fmt.Sprintf("%dm", min(w.patience, 24*time.Hour).Milliseconds())},
	} {
		if pair[0] != "authorization" || w.Dialer.Credentials.User != "" {
			c.fields = append(c.fields, hpack.HeaderField{Name: pair[0], Value: pair[1]})
		}
	}
	c.multiplexer = newMultiplexer(w, c.headers)

	settings.RequestTimeout = durationpb.New(w.Timeout)
	settings.UserAgent = &mqv2.UA{Language: mqv2.Language_JAVA, Version: "5.2.2"}
	var reply mqv2.TelemetryCommand
	hello := &mqv2.TelemetryCommand{Command: &mqv2.TelemetryCommand_Settings{Settings: settings}}
	if err := c.ask(&exchange{method: mqv2.MessagingService_Telemetry_FullMethodName, staysOpen: true}, hello, &reply); err != nil {
		return nil, err
	}
	if reply.GetSettings() == nil {
		return nil, responseError("the Telemetry handshake", asResponse(reply.GetStatus()))
	}
	return c, nil
}

func (c *sdk) headers(method string) []hpack.HeaderField {
	requestID := [36]byte{16: '-', 17: '-', 18: '-', 19: '-'} // as long as the SDK's UUID
	putHex(requestID[:], rand.Uint64())
	putHex(requestID[20:], rand.Uint64())
	c.fields[fieldPath].Value, c.fields[fieldRequestID].Value = method, string(requestID[:])
	if now := time.Now(); now.Unix() != c.signedAt {
		date := now.UTC().Format("20060102T150405Z")
		c.signedAt, c.fields[fieldDate].Value = now.Unix(), date
		if user := c.Dialer.Credentials; user.User != "" {
			mac := hmac.New(sha1.New, []byte(user.Password))
			mac.Write([]byte(date))
			c.fields[fieldSignature].Value = fmt.Sprintf("MQv2-HMAC-SHA1 Credential=%s, SignedHeaders=x-mq-date-time, Signature=%X", user.User, mac.Sum(nil))
		}
	}
	if method == mqv2.MessagingService_Telemetry_FullMethodName {
		return c.fields[:len(c.fields)-1] // it has no timeout
	}
	return c.fields
}

// post has the next round send a request.
func (c *sdk) post(e *exchange, request proto.Message) (err error) {
	if e.request, err = (proto.MarshalOptions{}).MarshalAppend(append(e.request[:0], make([]byte, grpcPrefix)...), request); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(e.request[1:], uint32(len(e.request)-grpcPrefix))
	c.start(e)
	return nil
}

// ask makes a call off the hot path, and waits for its first reply.
func (c *sdk) ask(e *exchange, request, reply proto.Message) error {
	answered := false
	e.onReply = func(message []byte, _ time.Duration) error {
		answered = true
		return proto.Unmarshal(message, reply)
	}
	e.onEnd = func(time.Duration) error {
		if !answered {
			return fmt.Errorf("%s ended without a reply", e.method)
		}
		return nil
	}
	err := c.post(e, request)
	for err == nil && !answered {
		err = c.round()
	}
	return err
}

// asResponse lets a gRPC status be counted and reported as a Remoting one is.
func asResponse(status *mqv2.Status) *remoting.Frame {
	var response remoting.Frame
	switch status.GetCode() {
	case mqv2.Code_OK:
		response.Code = remoting.Success
	case mqv2.Code_CODE_UNSPECIFIED: // its number is that of Remoting's success
		response.Code, response.Remark = -1, []byte("the reply has no status")
	default:
		response.Code, response.Remark = int32(status.GetCode()), []byte(status.GetMessage())
	}
	return &response
}

func isGRPCRefusal(code int32) bool {
	switch mqv2.Code(code) {
	case mqv2.Code_TOO_MANY_REQUESTS, mqv2.Code_INTERNAL_ERROR, mqv2.Code_INTERNAL_SERVER_ERROR, mqv2.Code_HA_NOT_AVAILABLE,
		mqv2.Code_PROXY_TIMEOUT, mqv2.Code_MASTER_PERSISTENCE_TIMEOUT, mqv2.Code_SLAVE_PERSISTENCE_TIMEOUT:
		return true
	}
	return false
}

// awaitGRPCRoutes waits until the gRPC endpoint knows every topic: RocketMQ's proxy learns of them from the name server.
func (r *run) awaitGRPCRoutes(ctx context.Context) error {
	host, portText, err := net.SplitHostPort(r.GRPC)
	if err != nil {
		return fmt.Errorf("the gRPC endpoint: %w", err)
	}
	port, _ := strconv.Atoi(portText) // dialling refuses a bad one
	dialled := &mqv2.Endpoints{Scheme: mqv2.AddressScheme_DOMAIN_NAME, Addresses: []*mqv2.Address{{Host: host, Port: int32(port)}}}

	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	w, err := r.dial(ctx, r.GRPC, 0)
	if err != nil {
		return err
	}
	c, err := newSDK(w, producerSettings())
	if err != nil {
		return err
	}
	for i := range r.Topics {
		// The proxy remembers for a while that it found no route, so it is asked only once there is one.
		if err := r.awaitRoute(ctx, r.topicName(i)); err != nil {
			return err
		}
		var reply mqv2.QueryRouteResponse
		request := &mqv2.QueryRouteRequest{Topic: &mqv2.Resource{Name: r.topicName(i)}, Endpoints: dialled}
		if err := c.ask(&exchange{method: mqv2.MessagingService_QueryRoute_FullMethodName}, request, &reply); err != nil {
			return err
		}
		if reply.GetStatus().GetCode() != mqv2.Code_OK {
			return responseError("asking the gRPC endpoint for a route", asResponse(reply.GetStatus()))
		}
	}
	return nil
}

func (r *run) awaitRoute(ctx context.Context, topic string) error {
	for deadline := r.now() + r.Timeout; ; {
		_, err := r.cluster.Route(ctx, topic)
		if err == nil || r.now() > deadline || sleep(ctx, 20*time.Millisecond) != nil {
			return err
		}
	}
}
