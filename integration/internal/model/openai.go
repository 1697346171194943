package model

// openAICall is a call of the Responses API, from Codex.
type openAICall struct {
	Input []struct{ Type string }
}

func (s *Server) openAI(call openAICall, id string) []object {
	item := object{"type": "function_call", "call_id": "call_" + id, "name": "exec_command", "arguments": encode(object{"cmd": s.command})}
	if n := len(call.Input); n > 0 && call.Input[n-1].Type == "function_call_output" {
		item = object{"type": "message", "id": "msg_" + id, "role": "assistant", "content": []object{{"type": "output_text", "text": Answer}}}
	}
	response := object{"id": "resp_" + id}
	return []object{
		{"type": "response.created", "response": response},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": response},
	}
}
