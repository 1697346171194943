package model

// googleCall is a call of streamGenerateContent, from Gemini CLI.
type googleCall struct {
	Contents []struct {
		Parts []struct{ FunctionResponse *struct{} }
	}
}

func (s *Server) google(call googleCall, _ string) []object {
	reply := object{"functionCall": object{"name": "run_shell_command", "args": object{"command": s.command}}}
	if n := len(call.Contents); n > 0 {
		for _, part := range call.Contents[n-1].Parts {
			if part.FunctionResponse != nil {
				reply = object{"text": Answer}
			}
		}
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{reply}}, "finishReason": "STOP"}}}}
}
