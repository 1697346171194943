package session_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session"
)

// Another module cannot name a type of an internal package, and go doc does not show its fields.
func TestNoInternalTypeIsReachable(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var visit func(path string, typ reflect.Type)
	visit = func(path string, typ reflect.Type) {
		if strings.Contains(typ.PkgPath(), "nsbox/session/internal/") {
			t.Errorf("%s has the type %v", path, typ)
		}
		if seen[typ] || typ.PkgPath() != "" && !strings.HasSuffix(typ.PkgPath(), "nsbox/session") {
			return
		}
		seen[typ] = true
		for method := range reflect.PointerTo(typ).Methods() {
			visit(typ.Name()+"."+method.Name, method.Type)
		}
		switch typ.Kind() {
		case reflect.Map:
			visit(path, typ.Key())
			visit(path, typ.Elem())
		case reflect.Pointer, reflect.Slice:
			visit(path, typ.Elem())
		case reflect.Func:
			for in := range typ.Ins() {
				visit(path, in)
			}
			for out := range typ.Outs() {
				visit(path, out)
			}
		case reflect.Struct:
			for field := range typ.Fields() {
				if field.IsExported() || field.Anonymous {
					visit(typ.Name()+"."+field.Name, field.Type)
				}
			}
		}
	}
	for _, root := range []any{session.Start, session.History{}, session.Running{}, session.Boxes, session.Describe, session.Why, session.Trace, session.Doctor, session.Trust} {
		visit("a function", reflect.TypeOf(root))
	}
	if !seen[reflect.TypeFor[session.Entry]()] || !seen[reflect.TypeFor[session.Launch]()] {
		t.Error("the search did not reach the types of a diff and of an event")
	}
}
