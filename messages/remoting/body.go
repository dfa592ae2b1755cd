package remoting

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// MaxListItems bounds the lists of a JSON body together, since an item of two bytes may decode to hundreds.
const MaxListItems = 500_000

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
	if len(body) > 2*MaxListItems && countListItems(body) > MaxListItems {
		return Errorf(InvalidParameter, "the body's lists are over the limit of %d items", MaxListItems)
	}
	if err := json.Unmarshal(body, v); err != nil {
		return Errorf(InvalidParameter, "the body is not the JSON that this request needs: %v", err)
	}
	return nil
}

// countListItems counts an empty list as one item.
func countListItems(body []byte) (count int) {
	var open []byte // brackets and braces
	for i, inString := 0, false; i < len(body); i++ {
		switch c := body[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '{':
			open = append(open, c)
		case c == '[':
			open, count = append(open, c), count+1
		case len(open) == 0:
		case c == ']' || c == '}':
			open = open[:len(open)-1]
		case c == ',' && open[len(open)-1] == '[':
			count++
		}
	}
	return count
}
