"""What photos and events say of the air, street by street."""
