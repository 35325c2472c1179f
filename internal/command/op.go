package command

// Op identifies a kind of command in the log. A number keeps its meaning for good.
type Op uint8

// Command is any command but those of the traffic itself, which Buffer has
// methods for. Its field names are part of the log's format.
type Command interface{ Op() Op }

// Traffic, in hand-written encodings.
const (
	OpPublish Op = 1
	OpStage   Op = 2
	OpAck     Op = 3
	OpNack    Op = 4
	OpReject  Op = 5
	OpWritten Op = 6
)

// The cluster's own.
const (
	OpFound     Op = 10
	OpOpenEpoch Op = 11
	OpEndEpoch  Op = 12
	OpColdStart Op = 13
	OpSetAlarm  Op = 14

	OpRefound      Op = 15
	OpRaiseVersion Op = 16
	OpResize       Op = 17

	OpStorePage Op = 18 // hand-written too
)

// Connections and channels.
const (
	OpOpenConnection  Op = 20
	OpCloseConnection Op = 21
	OpOpenChannel     Op = 22
	OpCloseChannel    Op = 23
	OpFlow            Op = 24
	OpQos             Op = 25
	OpConsume         Op = 26
	OpCancel          Op = 27
	OpGet             Op = 28
	OpRecover         Op = 29
	OpSelectConfirms  Op = 30
	OpSelectTx        Op = 31
	OpCommit          Op = 32
	OpRollback        Op = 33
)

// Topology.
const (
	OpDeclareExchange Op = 40
	OpDeleteExchange  Op = 41
	OpDeclareQueue    Op = 42
	OpDeleteQueue     Op = 43
	OpPurgeQueue      Op = 44
	OpBindQueue       Op = 45
	OpUnbindQueue     Op = 46
	OpBindExchange    Op = 47
	OpUnbindExchange  Op = 48
	OpSetArguments    Op = 49
	OpRedrive         Op = 50
	OpCancelRedrive   Op = 51
)

// Administration.
const (
	OpPutVHost              Op = 60
	OpDeleteVHost           Op = 61
	OpPutUser               Op = 62
	OpDeleteUser            Op = 63
	OpPutPermission         Op = 64
	OpDeletePermission      Op = 65
	OpPutTopicPermission    Op = 66
	OpDeleteTopicPermission Op = 67
	OpPutPolicy             Op = 68
	OpDeletePolicy          Op = 69
	OpPutParameter          Op = 70
	OpDeleteParameter       Op = 71
	OpSetLimit              Op = 72
	OpKickConnection        Op = 73
)

func (Found) Op() Op                 { return OpFound }
func (OpenEpoch) Op() Op             { return OpOpenEpoch }
func (EndEpoch) Op() Op              { return OpEndEpoch }
func (ColdStart) Op() Op             { return OpColdStart }
func (SetAlarm) Op() Op              { return OpSetAlarm }
func (Refound) Op() Op               { return OpRefound }
func (RaiseVersion) Op() Op          { return OpRaiseVersion }
func (Resize) Op() Op                { return OpResize }
func (OpenConnection) Op() Op        { return OpOpenConnection }
func (CloseConnection) Op() Op       { return OpCloseConnection }
func (OpenChannel) Op() Op           { return OpOpenChannel }
func (CloseChannel) Op() Op          { return OpCloseChannel }
func (Flow) Op() Op                  { return OpFlow }
func (Qos) Op() Op                   { return OpQos }
func (Consume) Op() Op               { return OpConsume }
func (Cancel) Op() Op                { return OpCancel }
func (Get) Op() Op                   { return OpGet }
func (Recover) Op() Op               { return OpRecover }
func (SelectConfirms) Op() Op        { return OpSelectConfirms }
func (SelectTx) Op() Op              { return OpSelectTx }
func (Commit) Op() Op                { return OpCommit }
func (Rollback) Op() Op              { return OpRollback }
func (DeclareExchange) Op() Op       { return OpDeclareExchange }
func (DeleteExchange) Op() Op        { return OpDeleteExchange }
func (DeclareQueue) Op() Op          { return OpDeclareQueue }
func (DeleteQueue) Op() Op           { return OpDeleteQueue }
func (PurgeQueue) Op() Op            { return OpPurgeQueue }
func (BindQueue) Op() Op             { return OpBindQueue }
func (UnbindQueue) Op() Op           { return OpUnbindQueue }
func (BindExchange) Op() Op          { return OpBindExchange }
func (UnbindExchange) Op() Op        { return OpUnbindExchange }
func (SetArguments) Op() Op          { return OpSetArguments }
func (Redrive) Op() Op               { return OpRedrive }
func (CancelRedrive) Op() Op         { return OpCancelRedrive }
func (PutVHost) Op() Op              { return OpPutVHost }
func (DeleteVHost) Op() Op           { return OpDeleteVHost }
func (PutUser) Op() Op               { return OpPutUser }
func (DeleteUser) Op() Op            { return OpDeleteUser }
func (PutPermission) Op() Op         { return OpPutPermission }
func (DeletePermission) Op() Op      { return OpDeletePermission }
func (PutTopicPermission) Op() Op    { return OpPutTopicPermission }
func (DeleteTopicPermission) Op() Op { return OpDeleteTopicPermission }
func (PutPolicy) Op() Op             { return OpPutPolicy }
func (DeletePolicy) Op() Op          { return OpDeletePolicy }
func (PutParameter) Op() Op          { return OpPutParameter }
func (DeleteParameter) Op() Op       { return OpDeleteParameter }
func (SetLimit) Op() Op              { return OpSetLimit }
func (KickConnection) Op() Op        { return OpKickConnection }
