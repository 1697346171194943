package wire

import (
	"encoding/binary"
	"math/rand"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
)

// fieldOf names the parts of a Message that each Op carries.
var fieldOf = map[Op]string{
	OpBuild: "Setup", OpSpawn: "Command", OpSignal: "Signal", OpForeground: "Signal", OpStopped: "Signal",
	OpSocket: "Sockets", OpDone: "Failure Sockets", OpExited: "Exit",
}

// samples fills every field by reflection, so one that the codec forgets shows.
func samples(t testing.TB, each int) (all []*Message) {
	random := rand.New(rand.NewSource(1))
	for op := OpBuild; op <= OpEmpty; op++ {
		for range each {
			m := &Message{Op: op, ID: random.Uint64()}
			for name := range strings.FieldsSeq(fieldOf[op]) {
				field := reflect.ValueOf(m).Elem().FieldByName(name)
				value, ok := quick.Value(field.Type(), random)
				if !ok {
					t.Fatalf("cannot make a %s", name)
				}
				field.Set(value)
				dropEmptyLists(field)
			}
			all = append(all, m)
		}
	}
	return all
}

func dropEmptyLists(v reflect.Value) {
	if v.Kind() == reflect.Slice && v.Len() == 0 {
		v.SetZero()
	} else if v.Kind() == reflect.Struct {
		for _, field := range v.Fields() {
			dropEmptyLists(field)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	notUTF8 := &Message{Op: OpSpawn, Command: Command{Args: []string{"\xff\x00", ""}}}
	for _, m := range append(samples(t, 30), notUTF8) {
		if got, err := decode(encode(nil, m)); err != nil || !reflect.DeepEqual(got, m) {
			t.Fatalf("got %+v, %v; want %+v", got, err, m)
		}
	}
}

func TestDamageIsRefused(t *testing.T) {
	damaged := [][]byte{binary.AppendUvarint([]byte{byte(OpBuild), 0}, 1<<40)}
	for _, m := range samples(t, 1) {
		data := encode(nil, m)
		for size := range data {
			damaged = append(damaged, data[:size])
		}
		damaged = append(damaged, append(data, 0))
	}
	for _, data := range damaged {
		if m, err := decode(data); err == nil {
			t.Fatalf("%q gave %+v", data, m)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, m := range samples(f, 1) {
		f.Add(encode(nil, m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decode(data)
		if err != nil {
			return
		}
		if again, err := decode(encode(nil, m)); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("got %+v, %v; want %+v", again, err, m)
		}
	})
}
