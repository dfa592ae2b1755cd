package remoting

// RelayGRPC carries a gRPC client's call from the node that it dialled to a master. The fields are the operation's name
// and the client's own metadata, signature included; the body is the request in protobuf.
const RelayGRPC = 9170
