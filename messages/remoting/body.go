package remoting

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// JSONBody is a successful response that carries v. Write nil maps and slices as empty ones first:
// Java callers do not expect null.
func JSONBody(v any) (Command, error) {
	body, err := json.Marshal(v)
	if err != nil {
		return Command{}, fmt.Errorf("encoding the response: %w", err)
	}
	return Command{Body: body}, nil
}

// DecodeBody reads a JSON body into v.
func DecodeBody(body []byte, v any) error {
	// fastjson writes this in place of an object that occurs twice. Inside a string its quotes would be escaped.
	if bytes.Contains(body, []byte(`{"$ref":`)) {
		return Errorf(InvalidParameter, "the body holds a $ref, which is not supported; write the object out each time")
	}
	if err := json.Unmarshal(body, v); err != nil {
		return Errorf(InvalidParameter, "the body is not the JSON that this request needs: %v", err)
	}
	return nil
}
