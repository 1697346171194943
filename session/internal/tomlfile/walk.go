package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Walk reads another program's TOML, which may have the arrays of tables that
// [Parse] refuses. It calls visit for each value, with the keys that lead to it.
// The items of a list have the list's keys, and their index.
func Walk(data []byte, visit func(keys []string, index int, text string)) error {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var p unstable.Parser
	var table []string
	for p.Reset(data); p.NextExpression(); {
		if node := p.Expression(); node.Kind == unstable.KeyValue {
			walkNode(table, 0, node, visit)
		} else {
			table = appendKeys(nil, node)
		}
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](p.Error()); ok {
		return fmt.Errorf("line %d is not valid TOML", 1+bytes.Count(data[:offsetOf(data, syntax)], []byte("\n")))
	}
	return p.Error()
}

// appendKeys adds a node's keys, up to 16 in all. No caller looks deeper, and without the
// bound a hostile file could make each of its values carry a very long list.
func appendKeys(keys []string, node *unstable.Node) []string {
	keys = slices.Clip(keys)
	for parts := node.Key(); parts.Next() && len(keys) < 16; {
		keys = append(keys, string(parts.Node().Data))
	}
	return keys
}

func walkNode(keys []string, index int, node *unstable.Node, visit func(keys []string, index int, text string)) {
	switch node.Kind {
	case unstable.KeyValue:
		walkNode(appendKeys(keys, node), 0, node.Value(), visit)
	case unstable.Array, unstable.InlineTable:
		for i, items := 0, node.Children(); items.Next(); i++ {
			walkNode(keys, i, items.Node(), visit)
		}
	default:
		visit(keys, index, string(node.Data))
	}
}
