"""What every other part shares: samples, channels, population trees and errors."""
