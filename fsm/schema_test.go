package fsm

import (
	"go/ast"
	"go/types"
	"reflect"
	"slices"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/test/schema"
	"github.com/warren-broker/warren/queue"
)

// stateRecords are the values that a snapshot encodes by their field names.
// The released logs hold the formats that are written by hand.
var stateRecords = []schema.Record{
	schema.Of[snapshotHead]("head", 1),
	schema.Of[vhostHead]("vhost", 1),
	schema.Of[exchangeRecord]("exchange", 1),
	schema.Of[interceptorRecord]("exchange-extras", 1),
	schema.Of[queueRecord]("queue", 1),
	schema.Of[turns]("queue-consumers", 1),
	schema.Of[featuresRecord]("queue-extras", 1),
	schema.Of[waitingLineRecord]("waiting-dead-letters", 2),
	schema.Of[deliveryBlock]("deliveries", 2),
	schema.Of[backlogImage]("deferred-commands", 2),
	schema.Of[mqttRecord]("mqtt", 2),
	schema.Of[mqttSessionRecord]("mqtt-session", 2),
	schema.Of[retained]("mqtt-retained", 2),
	schema.Of[command.BindingInfo]("binding", 1),
	schema.Of[epochRecord]("epoch", 1),
	schema.Of[connectionImage]("connection", 1),
	{Name: "stream", Type: fieldType[queue.Stream]("state"), Since: 1},
	{Name: "stream-page", Type: fieldType[queue.Stream]("pages").Elem(), Since: 1},
}

// fieldType reaches a type that its package does not export.
func fieldType[T any](name string) reflect.Type {
	field, found := reflect.TypeFor[T]().FieldByName(name)
	if !found {
		panic("no field is called " + name)
	}
	return field.Type
}

// A record that encodes in another way gives another hash, and its node is barred as diverged.
func TestReleasedStateKeepsItsSchema(t *testing.T) {
	schema.Schema{File: "state.txt", Encoding: schema.CBOR, Newest: command.MachineVersion, Records: stateRecords}.Check(t)
}

// TestEveryRecordIsInTheSchema reads the source for what it hands to the encoder.
func TestEveryRecordIsInTheSchema(t *testing.T) {
	t.Parallel()
	mode := packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	loaded, err := packages.Load(&packages.Config{Mode: mode}, "./...", "../queue/...", "../routing/...")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("load the source: %v", err)
	}
	encoded := map[string]bool{}
	for _, p := range loaded {
		for _, argument := range encoderArguments(p) {
			for _, kind := range concreteTypes(p, p.TypesInfo.TypeOf(argument)) {
				encoded[kind.String()] = true
				if !slices.ContainsFunc(stateRecords, func(r schema.Record) bool { return fullName(r.Type) == kind.String() }) {
					t.Errorf("%s encodes a %s, which stateRecords lacks", p.Fset.Position(argument.Pos()), kind)
				}
			}
		}
	}
	for _, r := range stateRecords {
		if !encoded[fullName(r.Type)] {
			t.Errorf("nothing encodes a %s, which stateRecords has", r.Type)
		}
	}
}

func fullName(t reflect.Type) string { return t.PkgPath() + "." + t.Name() }

func encoderArguments(p *packages.Package) (arguments []ast.Expr) {
	const wire = "github.com/warren-broker/warren/internal/wire"
	encoders := []string{wire + ".Marshal", "(" + wire + ".StreamWriter).Record"}
	for _, file := range p.Syntax {
		for node := range ast.Preorder(file) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall {
				continue
			}
			if callee := typeutil.StaticCallee(p.TypesInfo, call); callee != nil && slices.Contains(encoders, callee.FullName()) {
				arguments = append(arguments, call.Args[0])
			}
		}
	}
	return arguments
}

// concreteTypes looks through a pointer, and through a generic function to its callers.
func concreteTypes(p *packages.Package, t types.Type) (found []types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return concreteTypes(p, t.Elem())
	case *types.TypeParam:
		for name, instance := range p.TypesInfo.Instances {
			function, isFunction := p.TypesInfo.Uses[name].Type().(*types.Signature)
			if isFunction && slices.Contains(slices.Collect(function.TypeParams().TypeParams()), t) {
				found = append(found, concreteTypes(p, instance.TypeArgs.At(t.Index()))...)
			}
		}
		return found
	default:
		return []types.Type{t}
	}
}
