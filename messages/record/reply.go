package record

// IsReply tells whether the message answers a request.
func (p Properties) IsReply() bool { return string(p.Get("MSG_TYPE")) == "reply" }
