package filter

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/apogee-mq/apogee/messages/record"
)

type kind uint8

const (
	null kind = iota // a missing property, or SQL's unknown
	boolean
	number
	text
)

// value has at most four fields and four words, so that the compiler keeps it in registers.
type value struct {
	text  string
	bits  int64 // an exact number, the bits of another, or 1 for true
	kind  kind
	exact bool
}

func inexact(f float64) value { return value{kind: number, bits: int64(math.Float64bits(f))} }

func (v value) float() float64 {
	if v.exact {
		return float64(v.bits)
	}
	return math.Float64frombits(uint64(v.bits))
}

type evaluator func(record.Properties) value

func truth(b bool) value {
	if b {
		return value{kind: boolean, bits: 1}
	}
	return value{kind: boolean}
}

func (v value) is(b bool) bool { return v.kind == boolean && (v.bits == 1) == b }

// parseNumber keeps integers exact, since ids do not fit a float.
func parseNumber(s string) value {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return value{kind: number, bits: n, exact: true}
	}
	if f, err := strconv.ParseFloat(s, 64); err == nil && !math.IsNaN(f) {
		return inexact(f)
	}
	return value{}
}

// as reads text as another kind. What cannot be converted is unknown.
func (v value) as(k kind) value {
	switch {
	case v.kind == k:
		return v
	case v.kind == text && k == number:
		return parseNumber(v.text)
	case v.kind == text && k == boolean:
		return truth(strings.EqualFold(v.text, "true"))
	}
	return value{}
}

func property(name string) evaluator {
	return func(p record.Properties) value {
		if found := p.Get(name); found != nil {
			return value{kind: text, text: unsafe.String(&found[0], len(found))} // no value outlives the evaluation
		}
		return value{}
	}
}

func numeric(operand evaluator) evaluator {
	return func(p record.Properties) value { return operand(p).as(number) }
}

func negative(operand evaluator) evaluator {
	return func(p record.Properties) value {
		v := operand(p).as(number)
		if v.kind == number && !v.exact {
			return inexact(-v.float())
		}
		v.bits = -v.bits
		return v
	}
}

// relation says whether an operator holds when its left side is less, equal and greater.
type relation [3]bool

var relations = map[string]relation{
	"=": {false, true, false}, "<>": {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false},
	">": {false, false, true}, ">=": {false, true, true},
}

func comparison(left, right evaluator, holds relation) evaluator {
	return func(p record.Properties) value {
		l, r := left(p), right(p)
		common := min(l.kind, r.kind)
		switch l, r = l.as(common), r.as(common); {
		case l.kind == null || r.kind == null:
			return value{}
		case common == text:
			return truth(holds[1+strings.Compare(l.text, r.text)])
		case common == boolean || l.exact && r.exact:
			return truth(holds[1+cmp.Compare(l.bits, r.bits)])
		}
		return truth(holds[1+cmp.Compare(l.float(), r.float())])
	}
}

// search is false either way round for a missing property or an empty part, as in RocketMQ.
func search(operand evaluator, finds func(s, part string) bool, part string, want bool) evaluator {
	return func(p record.Properties) value {
		v := operand(p)
		return truth(v.kind == text && len(part) > 0 && finds(v.text, part) == want)
	}
}

func not(operand evaluator) evaluator {
	return func(p record.Properties) value {
		if v := operand(p); v.kind == boolean {
			return truth(v.is(false))
		}
		return value{}
	}
}

// junction is OR if one true operand decides it, and AND if one false operand does.
func junction(decisive bool, operands ...evaluator) evaluator {
	return func(p record.Properties) value {
		result := truth(!decisive)
		for _, operand := range operands {
			v := operand(p)
			if v.is(decisive) {
				return v
			}
			if v.kind == null {
				result = v
			}
		}
		return result
	}
}
