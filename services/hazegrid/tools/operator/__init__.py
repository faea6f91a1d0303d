"""What an operator's commands do: read a server or its data folder, and change past readings."""
