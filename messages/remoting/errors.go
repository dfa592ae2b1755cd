package remoting

import (
	"errors"
	"fmt"
)

// Error is a refusal with the status that tells a client what to do about it.
type Error struct {
	Status int32
	Remark string
}

func (e *Error) Error() string {
	if e.Remark == "" {
		return fmt.Sprintf("status %d", e.Status)
	}
	return e.Remark
}

// Errorf makes an [*Error]. Quote a client's text with %q, so that it stays text in logs.
func Errorf(status int32, format string, args ...any) error {
	return &Error{Status: status, Remark: fmt.Sprintf(format, args...)}
}

// StatusOf is the response status for err. An error without one is SYSTEM_ERROR, which clients retry.
func StatusOf(err error) int32 {
	if err == nil {
		return Success
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return SystemError
}
